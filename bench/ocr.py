"""Character errors and cost of reading rendered code at 720p, in four light and four dark themes.

python -m bench.ocr [--held-out] [--font FILE] [--show]
"""

import argparse
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import jiwer
from PIL import Image, ImageDraw, ImageFont

from bench.common import report
from rig import media
from rig.daemon import Daemon

# The colours of ground, plain text, comments, keywords, strings, numbers and calls.
LIGHT = {
    "github-light": "ffffff 24292e 6a737d d73a49 032f62 005cc5 6f42c1",
    "solarized-light": "fdf6e3 657b83 93a1a1 859900 2aa198 d33682 268bd2",
    "one-light": "fafafa 383a42 a0a1a7 a626a4 50a14f 986801 4078f2",
    "gruvbox-light": "fbf1c7 3c3836 928374 9d0006 79740e 8f3f71 b57614",
}
DARK = {
    "monokai": "272822 f8f8f2 75715e f92672 e6db74 ae81ff a6e22e",
    "dracula": "282a36 f8f8f2 6272a4 ff79c6 f1fa8c bd93f9 50fa7b",
    "one-dark": "282c34 abb2bf 5c6370 c678dd 98c379 d19a66 61afef",
    "solarized-dark": "002b36 839496 586e75 859900 2aa198 d33682 268bd2",
}
KEYWORDS = (
    "def for in if else return import from with as try except raise class while let fn pub mut match use const "
    "function async await new do done then fi func var int void struct public static SELECT FROM WHERE GROUP BY JOIN ON"
)
TOKEN = re.compile(
    rf"""((?:#|//|--) .*)|\b({"|".join(KEYWORDS.split())})\b|("[^"]*"|'[^']*')|\b(\d[\d.]*)|(\w+)(?=\()|\w+|."""
)
TUNING = [
    """\
import time
from pathlib import Path

# Retry three times before giving up
def upload(path, retries=3):
    data = Path(path).read_bytes()
    for attempt in range(retries):
        try:
            return client.put("/files", data, timeout=30)
        except TimeoutError as error:
            # Wait longer after each failure
            time.sleep(0.5 * 2 ** attempt)
    raise RuntimeError("upload failed")""",
    """\
use std::collections::HashMap;

// Counts how often each word appears
pub fn count_words(text: &str) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for word in text.split_whitespace() {
        if word.len() > 2 {
            *counts.entry(word.to_lowercase()).or_insert(0) += 1;
        }
    }
    return counts;
}""",
    """\
// Fetch the open orders of one customer
async function loadOrders(customerId) {
  const url = "/api/orders?customer=" + customerId;
  const response = await fetch(url, { method: "GET" });
  if (response.status !== 200) {
    throw new Error("request failed");
  }
  const orders = await response.json();
  // Newest first
  return orders.filter((order) => order.total > 0).reverse();
}""",
    """\
# Find the busiest clients in the access log
set -eu
for file in /var/log/nginx/*.log; do
  echo "reading $file"
  cat "$file" | grep -v health | cut -f 1 | sort | uniq -c
done
if [ -d backup ]; then
  tar -czf backup.tar.gz backup
fi
curl -s localhost:8080/status | jq .uptime""",
]
# Nothing is tuned on these.
HELD_OUT = [
    """\
class Cache:
    # Keeps the most recently used entries
    def __init__(self, capacity=128):
        self.capacity = capacity
        self.entries = {}

    def get(self, key, default=None):
        if key in self.entries:
            value = self.entries.pop(key)
            self.entries[key] = value  # move to the end
            return value
        print('cache miss', key)
        return default""",
    """\
// Serve answers until the context is cancelled
func Serve(ctx context.Context, port int) error {
    listener, err := net.Listen("tcp", address(port))
    if err != nil {
        return fmt.Errorf("cannot listen: %w", err)
    }
    defer listener.Close()
    var workers = make([]Worker, 0, 16)
    return accept(ctx, listener, workers)
}""",
    """\
-- Revenue by country for the last year
SELECT c.country, count(*) AS orders, sum(o.total) AS revenue
FROM orders o
JOIN customers c ON c.id = o.customer_id
WHERE o.created_at >= '2024-01-01'
  AND o.status <> 'cancelled'
GROUP BY c.country
-- Leave out the small markets
HAVING sum(o.total) > 5000;""",
    """\
// Binary search in a sorted array
public static int find(int[] values, int wanted) {
    int low = 0, high = values.length - 1;
    while (low <= high) {
        int middle = (low + high) / 2;
        if (values[middle] == wanted) return middle;
        if (values[middle] < wanted) low = middle + 1;
        else high = middle - 1;
    }
    return -1; // not found
}""",
]
SIZES = (14, 16, 18, 22)
TITLE = "A worked example"


@dataclass
class Page:
    group: str
    theme: str
    text: str
    image: Image.Image


def render(code: str, theme: str, font_file: str, size: int, on_slide: bool) -> Image.Image:
    ground, plain, *colours = (f"#{colour}" for colour in (LIGHT | DARK)[theme].split())
    image = Image.new("RGB", (1280, 720), "white" if on_slide else ground)
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(font_file, size)
    lines, leading = code.splitlines(), round(size * 1.45)
    left, top = (100, 170) if on_slide else (40, 30)
    if on_slide:
        draw.text((left, 50), TITLE, "#202020", ImageFont.truetype("DejaVuSans.ttf", 40))
        right = left + max(map(font.getlength, lines))
        draw.rectangle((left - 24, top - 20, right + 24, top + leading * len(lines) + 20), ground)
    for row, line in enumerate(lines):
        for token in TOKEN.finditer(line):
            colour = colours[token.lastindex - 1] if token.lastindex else plain
            draw.text((left + font.getlength(line[: token.start()]), top + row * leading), token[0], colour, font)
    return image


def pages(samples: list[str], font_file: str) -> list[Page]:
    """Each theme shows each sample, at a size that rotates. Dark themes are also shown as a block on a slide."""
    layouts = [("light", theme) for theme in LIGHT] + [(group, theme) for group in ("dark", "slide") for theme in DARK]
    made = []
    for turn, (group, theme) in enumerate(layouts):
        for index, code in enumerate(samples):
            on_slide = group == "slide"
            image = render(code, theme, font_file, SIZES[(turn + index + on_slide) % len(SIZES)], on_slide)
            made.append(Page(group, theme, f"{TITLE}\n{code}" if on_slide else code, image))
    return made


def film(shown: list[Page], folder: Path) -> Path:
    """A second for each page."""
    for index, page in enumerate(shown):
        page.image.save(folder / f"{index:03}.png", compress_level=1)
    return media.ffmpeg(
        folder / "code.mp4", "-framerate 1 -i", folder / "%03d.png", "-r 5 -c:v libx264 -crf 23 -pix_fmt yuv420p -g 5"
    )


def plain_lines(text: str) -> str:
    """Indentation and empty lines are not scored. A space too many or too few inside a line is an error."""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def error_percent(pairs: list[tuple[Page, str]]) -> float:
    expected, found = [plain_lines(page.text) for page, _ in pairs], [plain_lines(text) for _, text in pairs]
    return round(100 * jiwer.cer(expected, found), 2)


def cpu_seconds(daemon: Daemon) -> float:
    """Of the daemon and the children that it has waited for."""
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="read the samples that nothing is tuned on")
    parser.add_argument("--font", default="DejaVuSansMono.ttf")
    parser.add_argument("--show", action="store_true", help="print each line that was misread")
    options = parser.parse_args()
    shown = pages(HELD_OUT if options.held_out else TUNING, options.font)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        video = str(film(shown, folder))
        with Daemon(folder / "daemon", VIDEO_MCP_ALLOW_DIRS=folder) as daemon, daemon.client() as client:
            started, cpu_before = time.perf_counter(), cpu_seconds(daemon)
            read = []
            for index, page in enumerate(shown):
                reply = client.call("get_frames", path=video, timestamps_ms=[index * 1000 + 400], ocr=True)
                read.append((page, reply["frames"][0].get("text") or ""))
            seconds, cpu = time.perf_counter() - started, cpu_seconds(daemon) - cpu_before
    if options.show:
        for page, text in read:
            for line in plain_lines(text).splitlines():
                if line not in plain_lines(page.text).splitlines():
                    print(f"{page.group} {page.theme}: {line}")
    for group in ("light", "dark", "slide"):
        report(group, error_percent=error_percent([pair for pair in read if pair[0].group == group]))
    report(
        "all",
        pages=len(read),
        error_percent=error_percent(read),
        seconds_a_page=round(seconds / len(read), 3),
        cpu_seconds_a_page=round(cpu / len(read), 3),
    )


if __name__ == "__main__":
    main()
