"""The questions that take the prompt's place: approvals, choices and plans."""
