"""Plant masks for herbarium sheets, after Lee, Moon, Kim and Lee (2025)."""
