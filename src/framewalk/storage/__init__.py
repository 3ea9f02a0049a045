"""Files: users' text and tables, and framewalk's own run folders and results."""
