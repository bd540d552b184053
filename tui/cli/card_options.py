"""Options that the image and card commands share."""

import click

source_argument = click.argument("source")

checksum_option = click.option(
    "--checksum",
    metavar="SUM",
    help="The MD5, SHA-1, SHA-256 or SHA-512 of the archive or of the image in it, or a checksum"
    " file that holds it. By default, a board's published sum, or one that lies beside the file.",
)

md5_option = click.option("--md5", metavar="SUM", help="As --checksum, for an MD5 only.")

allow_fixed_option = click.option(
    "--allow-fixed",
    is_flag=True,
    help="Admit a loop device, or an external drive that does not call itself removable.",
)

allow_large_option = click.option("--allow-large", is_flag=True, help="Admit a drive over 256 GB.")

member_option = click.option(
    "--member", default="", metavar="NAME", help="Which image in an archive."
)

# Reading needs no admission, but a script may pass the same flags to every card command.
unneeded_options = click.option(
    "--allow-fixed",
    "--allow-large",
    is_flag=True,
    expose_value=False,
    help="No effect: any card may be read.",
)
