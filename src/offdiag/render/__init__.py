"""Text, Markdown, plots and the page. They draw a report and compute nothing."""
