from jaxfs.cli import command

command()
