"""The Helm program and the records that it keeps."""
