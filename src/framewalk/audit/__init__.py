"""`audit`: stage cheats and honest videos of some tasks, and see how a reward ranks them."""

from framewalk.audit.ranking import audit_reward

__all__ = ["audit_reward"]
