"""Running a task in another process.

There, an `Outbox` stands in for the task's `Run` and writes `messages`; here, a `Receiver` plays them
on the real one. Each executor only supplies the way between the two.
"""
