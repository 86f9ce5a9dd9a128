"""The `downlink` task: base stations share resource blocks to deliver a payload to each of their vehicles in time."""
