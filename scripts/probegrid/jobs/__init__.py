"""One thin entry point per rule: read the files, call the library, write the files."""
