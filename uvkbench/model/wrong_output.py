"""What is kept of an output that was wrong."""


class WrongOutput:
    pass
