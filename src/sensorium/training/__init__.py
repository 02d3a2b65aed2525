"""Running a learner on a task: the one rollout loop, the one driver, and the processes around them."""
