"""Tasks as data: the format of a task file, its prompts, and the built-in tasks."""

from negotiation.tasks.task import Task, load_task

__all__ = ["Task", "load_task"]
