"""Changes to other libraries' classes and modules. `registry` applies them and undoes them."""
