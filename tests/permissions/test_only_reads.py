import pytest

from swifty_tui.permissions.only_reads import only_reads


@pytest.mark.parametrize(
    "line",
    ["ls", "cd src && grep -rn total . 2>/dev/null | head -5", "sed -n 1,20p a; wc -l < b", "cat src/*.py"],
)
def test_a_line_that_only_reads(line):
    assert only_reads(line)


@pytest.mark.parametrize(
    "line",
    [
        *("cat a > b", "ls >> b", "ls &> b", "ls >& b", "cat <> b", "{ ls; } > b", "cat <<EOF > b\nx\nEOF"),
        *("ls; rm a", "ls | tee b", "ls $(rm a)", "ls `rm a`", "cat <(rm a)", "ls > >(rm a)", "ls < $(rm a)"),
        *("cat <<EOF\n$(rm a)\nEOF", "cat <<< $(rm a)", "cat() { rm a; }; cat", "PATH=. ls", "./ls"),
        *("sed -i s/a/b/ a", "sed -n 'w b' a", "sort -o b a", "sort *", "uniq a b", "find . -delete"),
        *("git diff", "ls 'unclosed", "ls " + "a" * 3_000),
    ],
)
def test_a_line_that_may_write(line):
    assert not only_reads(line)
