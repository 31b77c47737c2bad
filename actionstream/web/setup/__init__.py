"""Set-up: forms that edit the site file and the rules file."""
