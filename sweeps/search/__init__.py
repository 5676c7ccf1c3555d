"""Which agents to ask for. A search is a pure function of the results so far, so running it again resumes it."""
