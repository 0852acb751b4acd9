"""The project's files: reading, listing, comparing and replacing them."""
