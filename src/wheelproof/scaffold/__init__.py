"""What `init` finds in a project, and the settings, inputs and workflows that it writes."""
