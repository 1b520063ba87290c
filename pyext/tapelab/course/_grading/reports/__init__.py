"""What a run writes: the table of marks, the feedback and the teacher's summary."""
