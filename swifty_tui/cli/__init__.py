"""The command line: its options, the headless front end and the subcommands."""
