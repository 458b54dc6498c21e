"""Views: the transcript drawn as HTML, as widgets and in a terminal."""
