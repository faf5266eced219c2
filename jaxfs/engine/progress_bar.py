"""A search's progress, on standard error."""


class ProgressBar:
    """Does nothing, and imports nothing, unless it is `shown`."""

    def __init__(self, label: str, total: int, shown: bool) -> None:
        self._display = None
        if shown:
            from rich import console, progress

            self._display = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.MofNCompleteColumn(),
                progress.TextColumn("evaluations, best fitness {task.fields[fitness]}"),
                progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=console.Console(stderr=True),
                redirect_stdout=False,
            )
            self._task = self._display.add_task(label, total=total, fitness="-")

    def start(self) -> None:
        if self._display is not None:
            self._display.start()

    def update(self, spent: int, fitness: float) -> None:
        if self._display is not None:
            self._display.update(self._task, completed=spent, fitness=f"{fitness:.4g}")

    def stop(self) -> None:
        if self._display is not None:
            self._display.stop()
