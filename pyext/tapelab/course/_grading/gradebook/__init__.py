"""The platform's gradebook as CSV, and a copy of it with the marks filled in."""
