"""Reading event files, and writing results."""
