"""Practice as the inspector's JSON, as text, and as worksheets for print."""
