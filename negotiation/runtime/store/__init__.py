"""The run folder, on a disk or on object storage."""
