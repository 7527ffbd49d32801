"""Events and reports as terminal views, JSON, JUnit and Markdown."""
