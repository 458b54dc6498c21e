"""Every change that nbtools makes to another library. `registry` applies them and undoes them."""
