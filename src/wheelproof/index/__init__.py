"""Package indexes as pip would reach them: settings, HTTP, pages, metadata and the cache."""
