"""The MAP and the posterior where the conjugacy table has no closed form, a group at a time."""
