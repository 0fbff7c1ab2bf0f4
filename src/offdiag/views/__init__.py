"""Terminal, Markdown, JSON, plots and page. They draw a plain summary and compute nothing."""
