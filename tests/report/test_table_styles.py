import csv
import io

from aiparse_hpc.interfaces.tables import Fixed, Spread, Table

TABLE = Table(
    "100%\n\\end",
    ("name", "many_to_one", "gain"),
    [("=1+1", Spread(51.256, 0.5), Fixed(-0.014)), ("[a]|$b_$ <i>--\\", Spread(3.0, None), None)],
)


def test_markdown_keeps_text_as_text():
    title, _, *lines = TABLE.markdown().splitlines()
    assert title == r"**100%\\n\\end**"
    assert [[cell.strip() for cell in line[2:-2].split(" | ")] for line in lines] == [
        ["name", "many_to_one", "gain"],
        ["---", "--:", "--:"],
        ["=1+1", "51.26 ± 0.50", "-0.01"],
        [r"\[a\]\|\$b\_\$ \<i\>--\\", "3.00", ""],
    ]


def test_latex_keeps_text_as_text():
    assert [" ".join(line.split()) for line in TABLE.latex().splitlines()] == [
        r"% 100%\n\end",
        r"\begin{tabular}{lrr}",
        r"\hline",
        r"name & many\_to\_one & gain \\",
        r"\hline",
        r"=1+1 & 51.26 $\pm$ 0.50 & $-$0.01 \\",
        r"{[}a]\textbar{}\$b\_\$ \textless{}i\textgreater{}-{}-\textbackslash{} & 3.00 & \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_csv_has_whole_numbers_and_no_formulas():
    assert list(csv.reader(io.StringIO(TABLE.csv())))[:2] == [
        ["name", "many_to_one", "many_to_one sd", "gain"],
        ["'=1+1", "51.256", "0.5", "-0.014"],
    ]
    texts = ["@a", "+a", "-a", " =a", "-1+a", "-1.5", 'a,"b"']
    rows = csv.reader(io.StringIO(Table("", texts, []).csv()))
    assert next(rows) == ["'@a", "'+a", "'-a", "' =a", "'-1+a", "-1.5", 'a,"b"']
