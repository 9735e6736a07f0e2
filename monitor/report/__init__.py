"""Reports for people who were not watching: of a week, or of one incident."""
