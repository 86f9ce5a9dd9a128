"""The broadcast task: every vehicle sends awareness messages, on a resource that it picks from what it has sensed."""
