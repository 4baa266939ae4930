"""Conversations that the server keeps: their record, their database and their exports."""
