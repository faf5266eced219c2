"""What an algorithm's set-up is given."""

from jaxfs.driver.job import Job as Problem

__all__ = ["Problem"]
