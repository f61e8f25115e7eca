"""`--help` as plain text, with the options in groups and without their Python types."""

from typing import Any

from typer.core import TyperCommand

from plantseg.cli.repeats import refuse_repeats

# An option that names no group goes by its parameter's name, or else first, under "Options".
GROUPS = {
    "Task, model and settings": "model task arch backbone init config settings tta",
    "Also measure or write": "coco",
    "Which plants are the crop": "",
    "Labels": "class_map invert_masks labels_hold one_plant crops_only bare",
    "Real units": "dpi mm_per_pixel allow_coarse",
    "Plots and pots": "",
    "Mosaics": "bands",
    "Grid": "ranges columns first_range first_column alley column_alley buffer",
    "Plot numbers": "numbering first_plot field_book field_book_key",
    "Your own columns": "metadata metadata_key by encoding",
    "Checks": "fail_under fail_over fail_on_regression",
    "Hardware": "device precision batch_size tile compile shard",
    "Output": "overwrite json quiet help",
}
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names.split()}


class GroupedHelp(TyperCommand):
    """The class of every command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        refuse_repeats(self.get_params(ctx), ctx, args)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list] = {title: [] for title in ("Arguments", "Options", *GROUPS)}
        parameters: list[Any] = self.get_params(ctx)  # typer's own, which have more than click's
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                groups["Arguments"].append((parameter.metavar, parameter.help or ""))
            elif not parameter.hidden:
                own = getattr(parameter, "rich_help_panel", None)
                group = own or GROUP_OF.get(parameter.name, "Options")
                groups.setdefault(group, []).append(_describe(parameter))
        for title, rows in groups.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=24)


def _describe(option: Any) -> tuple[str, str]:
    names = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
    if option.is_flag:
        return names, option.help + (" On by default." if option.default is True else "")
    default = f" Default: {option.default}." if option.default else ""
    return f"{names} {option.metavar}", option.help + (" Required." if option.required else default)
