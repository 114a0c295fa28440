"""All that the code knows of English: word lists, patterns, dates and example sentences."""
