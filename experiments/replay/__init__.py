"""Watching an episode: its recording, and the page and the animation made from it."""
