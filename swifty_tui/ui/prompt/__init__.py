"""The prompt, and the approvals that take its place."""
