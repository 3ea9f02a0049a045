"""What every recipe holds, and reading one."""
