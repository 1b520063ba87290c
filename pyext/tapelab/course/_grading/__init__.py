"""`tapelab grade`: a folder of submissions in, marks and feedback out."""
