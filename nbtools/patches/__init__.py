"""Every change that nbtools makes to another library."""
