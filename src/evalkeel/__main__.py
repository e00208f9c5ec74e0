from evalkeel.cli.main import console

console()
