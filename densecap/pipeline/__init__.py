"""The verbs: each joins the parts below into one job that a user asks for."""
