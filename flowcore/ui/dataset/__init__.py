"""The Data set page: where a classifier goes wrong, and what it leans on."""
