"""What measurements allow one to say: intervals, rankings, ties, portable picks and changes."""
