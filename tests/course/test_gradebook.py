"""Filling in a copy of the platform's gradebook."""

import csv
import io
from pathlib import Path

import pytest

from support.downloads import CANVAS, EXPORT, WORKSHEET, zipped
from tapelab.common.bad_input import BadInput
from tapelab.course._grading.gradebook.filling import filled
from tapelab.course._grading.gradebook.layouts import gradebook_in
from tapelab.course._grading.gradebook.matching import matches
from tapelab.course._grading.gradebook.table import Table
from tapelab.course._grading.outcome import Outcome
from tapelab.course._grading.results import ExerciseResult, Result
from tapelab.course._grading.submissions.students import submissions_in

pytestmark = pytest.mark.usefixtures("folder")

GERMAN_GROUPS = """\
ID,"Vollständiger Name",Matrikelnummer,Status,Gruppe,Bewertung,Bestwertung,"Bewertung änderbar"
Teilnehmer/in7,"Ada Lovelace",42,Abgegeben,"Team A",,"10,00",Ja
Teilnehmer/in8,"Emmy Noether",43,Abgegeben,"Team B",,"10,00",Ja
Teilnehmer/in9,"Wei Li",44,Abgegeben,"Team B",,"10,00",Ja
"""
ANONYMOUS = """\
Identifier,Status,Grade,"Maximum grade","Grade can be changed"
"Participant 31",Submitted,20.00,20.00,Yes
"Participant 32",Submitted,20.00,20.00,Yes
"""


def fill(gradebook, shares, **options):
    """`shares` are of full marks, by the name of the file that was handed in."""
    Path("book.csv").write_bytes(gradebook if isinstance(gradebook, bytes) else gradebook.encode())
    Path("all.zip").write_bytes(zipped({name: repr(share) for name, share in shares.items()}))
    book, outcomes = gradebook_in(Table(Path("book.csv")), "week3", **options), []
    with submissions_in(Path("all.zip")) as submissions:
        for one in submissions:
            share = float(one.files[0][1].read(99))
            result = Result("marked", "", [ExerciseResult("partly correct", share)])
            result = result if share >= 0 else Result("not a notebook")
            outcomes.append(Outcome(one.student, one.name, one.id, "", False, result, [8]))
        return filled(book, matches(submissions, book), outcomes)


def changes(before, upload, delimiter=",", encoding="utf-8"):
    """The cells that differ, by row and column."""
    texts = before, upload.content.decode(encoding)
    old, new = ([*csv.reader(io.StringIO(t.lstrip("\ufeff")), delimiter=delimiter)] for t in texts)
    return {
        (i, j): cell
        for i, rows in enumerate(zip(old, new, strict=True))
        for j, (was, cell) in enumerate(zip(*rows, strict=True))
        if was != cell
    }


def moodle(**shares):
    return {f"{who}_assignsubmission_file/w.ipynb": share for who, share in shares.items()}


def test_canvas_is_matched_by_id_and_scaled():
    shares = {"lovelaceada_31_1_w.ipynb": 1, "liwei_LATE_34_2_w.ipynb": 0.25, "x_99_3_w.ipynb": 1}
    upload = fill(CANVAS, shares | {"garcíanúñezjosé_32_4_w.ipynb": 0})
    assert changes(CANVAS, upload) == {(3, 6): "13.00", (4, 6): "0.00", (6, 6): "3.25"}
    assert upload.lists == {
        "Submissions that match no row": ["x: No row has the id 99."],
        "Rows that match no submission": ["Li, Wei (33)", "Noether, Emmy (35)"],
    }


def test_the_teacher_is_told_of_every_cell_that_is_not_simply_filled():
    book = CANVAS.replace("4.00,,", "4.00,EX,").replace("3.50,,", "3.50,2.00,")
    shares = {"lovelaceada_31_1_w.ipynb": 1, "liwei_34_2_w.ipynb": 1, "liwei_33_3_w.pdf": -1}
    upload = fill(book, shares | {"teamb_35_4_w.ipynb": 1})
    assert changes(book, upload) == {(6, 6): "13.00", (7, 6): "13.00"}
    assert upload.lists["Rows left as they were"] == [
        "Li, Wei (33): Nothing could be marked (not a notebook).",
        "Lovelace, Ada (31): The gradebook has EX.",
    ]
    assert upload.lists["Filled in, but check"] == [
        "Li, Wei (34): 13.00 replaces 2.00.",
        "teamb: It has the id of Noether, Emmy, under another name.",
    ]


def test_moodles_worksheet_tells_two_students_of_one_name_apart():
    upload = fill(WORKSHEET, moodle(**{"Wei Li_34": 0.5, "Wei Li_33": 1, "Ada Lovelace_77": 1}))
    assert changes(WORKSHEET, upload) == {(3, 4): "100.00", (4, 4): "50.00"}
    assert upload.lists["Submissions that match no row"] == ["Ada Lovelace: No row has the id 77."]
    assert upload.content.startswith("\ufeffIdentifier".encode())


def test_a_groups_mark_goes_to_its_members_and_not_to_the_participant_with_its_id():
    upload = fill(GERMAN_GROUPS, moodle(**{"Team B_7": 0.75}))
    assert changes(GERMAN_GROUPS, upload) == {(2, 5): "7,50", (3, 5): "7,50"}
    before_moodle_4 = fill(GERMAN_GROUPS, moodle(**{"Team B-Wei Li_9": 1}))
    assert changes(GERMAN_GROUPS, before_moodle_4) == {(3, 5): "10,00"}


def test_an_anonymous_worksheet_that_has_full_marks_already():
    upload = fill(ANONYMOUS, moodle(Participant_31=1, Participant_32=0.5))
    assert changes(ANONYMOUS, upload) == {(2, 2): "10.00"}
    assert upload.lists == {"Filled in, but check": ["Participant 32: 10.00 replaces 20.00."]}


def test_moodles_export_has_other_ids_so_names_are_matched_and_listed():
    shares = moodle(**{"Ada Lovelace_31": 1, "Garcia Nunez Jose_32": 0.5, "Wei Li_33": 1})
    upload = fill(EXPORT, shares, maximum=20)
    assert changes(EXPORT, upload) == {(1, 7): "20.00", (2, 7): "10.00"}
    assert upload.lists["Submissions that match no row"] == ["Wei Li: 2 rows have this name."]
    assert len(upload.lists["Matched by name alone"]) == 2


def test_files_named_by_hand_are_matched_by_login_or_number():
    shares = {"0042.ipynb": 1, "WLI2.ipynb": 0.5, "emmy.ipynb": 1, "Emmy Noether.ipynb": 0}
    upload = fill(CANVAS, shares | {"Love.ipynb": 1})
    assert changes(CANVAS, upload) == {(3, 6): "13.00", (6, 6): "6.50"}
    assert upload.lists["Submissions that match no row"] == [
        "Emmy Noether: Another submission fits the same row.",
        "Love: No row has this name.",
        "emmy: Another submission fits the same row.",
    ]


@pytest.mark.parametrize(
    ("delimiter", "encoding", "point"),
    [(";", "utf-8-sig", ","), ("\t", "utf-16", "."), (";", "cp1252", ",")],
)
def test_the_copy_has_the_form_of_the_original(delimiter, encoding, point):
    text = io.StringIO()
    rows = csv.reader(io.StringIO(CANVAS.replace(".00", "§00").replace(".50", "§50")))
    csv.writer(text, delimiter=delimiter).writerows(rows)
    book = text.getvalue().replace("§", point)
    upload = fill(book.encode(encoding), {"garcíanúñezjosé_32_4_w.ipynb": 0.5})
    row = delimiter.join(["jose@uni.example", "A", f"5{point}00", ""])
    assert upload.content == book.replace(row, f"{row}6{point}50").encode(encoding)


def test_an_export_that_went_through_pandas():
    book = CANVAS.replace(",31,", ",31.0,").replace("Student,ID", "student,id")
    assert changes(book, fill(book, {"lovelaceada_31_1_w.ipynb": 1})) == {(3, 6): "13.00"}


def test_a_teachers_own_table():
    book = "Marks\n\nName,Number,Week 2,Week 3\nWei Li,33,1,\nWei Li,34,1\n"
    upload = fill(book, moodle(**{"Wei Li_34": 1}), maximum=5)
    assert upload.content.decode() == book.replace("34,1", "34,1,5.00")


def test_the_column_can_be_named():
    upload = fill(CANVAS, {"lovelaceada_31_1_w.ipynb": 0.5}, column="week 30")
    assert changes(CANVAS, upload) == {(3, 7): "10.00"}


@pytest.mark.parametrize(
    ("book", "options", "message"),
    [
        (CANVAS.replace("Week 3 ", "Lab "), {}, r'--column .*"Week 2 \(811\)", "Lab \(812\)"'),
        (CANVAS, {"column": "Week"}, 'has no columns called "Week"'),
        (CANVAS.replace("13.00", "0.00"), {}, "--out-of"),
        (CANVAS.replace("13.00", '"1,000"'), {}, "--out-of"),
        (EXPORT, {}, r'does not give the maximum of "Assignment: Week 3 \(Real\)"'),
        (ANONYMOUS.replace("Maximum grade", "Scale"), {}, "graded on a scale"),
        (CANVAS.replace('Emmy"', "Emmy"), {}, "cannot be read as CSV"),
        ("", {}, "no row of column names"),
        (zipped({"xl/workbook.xml": ""}), {}, "is not a CSV file"),
    ],
    ids=range(9),
)
def test_what_a_gradebook_does_not_say_is_asked_for(book, options, message):
    with pytest.raises(BadInput, match=message):
        fill(book, {"ada.ipynb": 1}, **options)
