"""Draws the runs of the scaling benchmark: a row for each load, with its replicas and its waiting time or backlog."""

from collections import defaultdict

COLOURS = {"HPA": "#999999", "backlog": "#e08214", "targetWait": "#1f5fbf"}
LEFT, WIDTH, HEIGHT, ROW, COLUMN = 50, 380, 100, 155, 450
LONGEST_WAIT = 40


def panel(
    title: str, lines: list[tuple[str, list[float]]], left: int, top: int, highest: int, seconds: int
) -> list[str]:
    """Each line is its SVG attributes and its value at each second."""

    def y(value: float) -> int:
        return round(top + HEIGHT * (1 - min(value, highest) / highest))

    def path(values: list[float]) -> str:
        steps = (
            f"H{left + second * WIDTH / seconds:.0f}V{y(value)}"
            for second, value in enumerate(values)
            if second and y(value) != y(values[second - 1])
        )
        return f"M{left} {y(values[0])}{''.join(steps)}H{left + WIDTH}"

    ticks = range(0, highest + 1, highest // 2)
    return [
        f'<text x="{left}" y="{top - 8}" font-weight="bold">{title}</text>',
        *(f'<path d="M{left} {y(tick)}h{WIDTH}" stroke="#ddd"/>' for tick in ticks),
        *(f'<text x="{left - 6}" y="{y(tick) + 4}" text-anchor="end">{tick}</text>' for tick in ticks),
        *(f'<path d="{path(values)}" fill="none" {style}/>' for style, values in lines),
        *(
            f'<text x="{left + at * WIDTH // seconds}" y="{top + HEIGHT + 15}" text-anchor="middle">{at} s</text>'
            for at in range(0, seconds + 1, 60)
        ),
    ]


def longest_waits(run) -> list[float]:
    by_second = defaultdict(float)
    for arrived, wait in run.waits:
        by_second[int(arrived)] = max(by_second[int(arrived)], wait)
    return [by_second[second] for second in range(run.load.seconds)]


def draw(rows: dict[str, list], *, backlogs: bool = False) -> str:
    bottom, dashed = 60 + ROW * len(rows), 'stroke="#000" stroke-dasharray="3 3"'
    legend = [*COLOURS.items(), ("dashed: the replicas that keep up, and the target", "#000")]
    parts = [
        f'<text x="{LEFT + 110 * n}" y="20" fill="{colour}">{name}</text>' for n, (name, colour) in enumerate(legend)
    ]
    for number, (shape, runs) in enumerate(rows.items()):
        top, load = 60 + ROW * number, runs[0].load
        styled = [(f'stroke="{COLOURS[run.controller]}" stroke-width="1.5"', run) for run in reversed(runs)]
        seconds, needs = load.seconds, [min(load.need(at), load.max_replicas) for at in range(load.seconds)]
        replicas = [*((style, run.replicas) for style, run in styled), (dashed, needs)]
        parts += panel(f"{shape}: replicas", replicas, LEFT, top, load.max_replicas, seconds)
        if backlogs:
            highest = 200 * (max(max(run.backlogs) for run in runs) // 200 + 1)
            lines = [(style, run.backlogs) for style, run in styled]
            parts += panel(f"{shape}: backlog", lines, LEFT + COLUMN, top, highest, seconds)
        else:
            waits = [*((style, longest_waits(run)) for style, run in styled), (dashed, [load.target_wait])]
            parts += panel(f"{shape}: wait, in seconds", waits, LEFT + COLUMN, top, LONGEST_WAIT, seconds)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * COLUMN + 10} {bottom}" '
            'font-family="sans-serif" font-size="13" fill="#222">',
            "<title>Replicas and waiting messages under each load</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )
