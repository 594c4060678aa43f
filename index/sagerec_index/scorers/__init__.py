"""The served side of each kind of model: it proposes candidates, and scores rows."""
