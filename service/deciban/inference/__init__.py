"""The mathematics: models, stopping rules, alerts, planning and search."""
