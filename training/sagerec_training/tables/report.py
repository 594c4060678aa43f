"""What was read, merged and left out."""

from pydantic import BaseModel


class Report(BaseModel):
    users: int = 0
    items: int = 0
    interactions: int = 0

    def lines(self, examples: bool = True) -> list[str]:
        return [f"Kept {self.interactions:,} interactions of {self.users:,} users with {self.items:,} items."]
