"""Reading what a platform gives: whose each file is, and which files are refused."""

import os
import struct
import unicodedata
import zipfile
from pathlib import Path

import pytest

from support.downloads import link, zipped
from tapelab.common.bad_input import BadInput
from tapelab.course._grading.submissions.notebooks import Contents
from tapelab.course._grading.submissions.students import submissions_in

NOTEBOOK = b'{"cells": [], "nbformat": 4}'
# By file in the download: the student, the id and the notebook that is found.
DOWNLOADS = {
    "Moodle, in folders": {
        "Ada Lovelace_31_assignsubmission_file_/week3.ipynb": ("Ada Lovelace", "31", "week3.ipynb"),
        "Ada Lovelace_31_assignsubmission_onlinetext_/onlinetext.html": None,
        "Ada Lovelace_31_assignsubmission_file_/.ipynb_checkpoints/week3-checkpoint.ipynb": None,
        "__MACOSX/Ada Lovelace_31_assignsubmission_file_/._week3.ipynb": None,
        "李 明_32_assignsubmission_file/my/week3.IPYNB": ("李 明", "32", "my/week3.IPYNB"),
        "Wei Li_33_assignsubmission_file/a.ipynb": ("Wei Li (33)", "33", "a.ipynb"),
        "wei li_34_assignsubmission_file/b.ipynb": ("wei li (34)", "34", "b.ipynb"),
        ". Sukarno_35_assignsubmission_file/c.ipynb.txt": (". Sukarno", "35", "c.ipynb.txt"),
        "J. Doe_36_assignsubmission_onlinetext/onlinetext.html": ("J. Doe", "36", None),
    },
    "Moodle, without folders": {
        "Ada L._31_assignsubmission_file_hw_3_1_x.ipynb": ("Ada L.", "31", "hw_3_1_x.ipynb"),
        "Ada L._31_assignsubmission_onlinetext_onlinetext.html": None,
        "._Ada L._31_assignsubmission_file_week3.ipynb": None,
        "Bo_32_assignsubmission_file_week3.ipynb": ("Bo", "32", "week3.ipynb"),
    },
    "Moodle, anonymous": {
        "Teilnehmerin_31_assignsubmission_file/w.ipynb": ("Teilnehmerin (31)", "31", "w.ipynb"),
        "Teilnehmerin_32_assignsubmission_file/w.ipynb": ("Teilnehmerin (32)", "32", "w.ipynb"),
    },
    "Moodle, groups": {
        "Group 1_7_assignsubmission_file/w.ipynb": ("Group 1", "7", "w.ipynb"),
        "Default group_assignsubmission_file/w.ipynb": ("Default group", "", "w.ipynb"),
    },
    "Canvas": {
        "lovelaceada_31_901_week_3_1.ipynb": ("lovelaceada", "31", "week_3_1.ipynb"),
        "lovelaceada_31_902_notes.pdf": None,
        "garcíajosé_LATE_32_903_week3-1.ipynb": ("garcíajosé", "32", "week3-1.ipynb"),
        "liwei_33_904_Copy of week3.ipynb": ("liwei (33)", "33", "Copy of week3.ipynb"),
        "liwei_34_text.html": ("liwei (34)", "34", None),
        "van_dam--jo_late_35_905_w.ipynb": ("van_dam--jo", "35", "w.ipynb"),
    },
    "Canvas, anonymous": {
        "anon_x7Kp2_901_w.ipynb": ("anon (x7Kp2)", "x7Kp2", "w.ipynb"),
        "LATE_anon_00123_902_w.ipynb": ("anon (00123)", "00123", "w.ipynb"),
    },
    "by hand": {
        "ada.ipynb": ("ada", "", "ada.ipynb"),
        "ada.pdf": None,
        "Thumbs.db": None,
        "b.o/week3.ipynb": ("b.o", "", "week3.ipynb"),
        "cy/.ipynb_checkpoints/week3-checkpoint.ipynb": ("cy", "", None),
    },
    "names that only look like Canvas's": {
        f"hw_3_10{i}_x.ipynb": (f"hw_3_10{i}_x", "", f"hw_3_10{i}_x.ipynb") for i in range(6)
    },
}


def found_in(source):
    with submissions_in(Path(source)) as submissions:
        return {one.student: (one, Contents(one)) for one in submissions}


def contents_of(files):
    """Of a student who is in a class with one other."""
    inside = {f"Ada_1_assignsubmission_file/{name}": content for name, content in files.items()}
    Path("all.zip").write_bytes(zipped(inside | {"Bo_2_assignsubmission_file/w.ipynb": NOTEBOOK}))
    found = found_in("all.zip")
    assert [notebook.content for notebook in found["Bo"][1].notebooks] == [NOTEBOOK]
    return found["Ada"][1]


def declaring(size, archive):
    """The zip, with another size for its last file."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


@pytest.mark.parametrize("form", ["zip", "folder", "zipped again on a Mac", "zipped on Windows"])
@pytest.mark.parametrize("platform", DOWNLOADS)
def test_one_student_is_one_submission(folder, platform, form):
    files = {name: NOTEBOOK if "ipynb" in name.lower() else b"<p>" for name in DOWNLOADS[platform]}
    if "Mac" in form:
        files = {unicodedata.normalize("NFD", f"week 3/{name}"): c for name, c in files.items()}
        files["__MACOSX/._week 3"] = b""
    if "Windows" in form:
        files = {name.replace("/", "\\"): content for name, content in files.items()}
    Path("all.zip").write_bytes(zipped(files))
    if form == "folder":
        zipfile.ZipFile("all.zip").extractall("all")
    found = found_in("all" if form == "folder" else "all.zip")
    assert {
        student: (one.id, [notebook.path for notebook in contents.notebooks])
        for student, (one, contents) in found.items()
    } == {
        student: (id, [path] if path else [])
        for student, id, path in filter(None, DOWNLOADS[platform].values())
    }


def test_utf8_names_are_read_in_a_zip_that_does_not_declare_them(folder):
    archive = zipped({"josXX_1_2_w.ipynb": NOTEBOOK}).replace(b"XX", "é".encode())
    Path("all.zip").write_bytes(archive)
    assert list(found_in("all.zip")) == ["josé"]


def test_a_students_own_zips_are_opened(folder):
    inner = zipped({"w.ipynb": NOTEBOOK, "__MACOSX/._w.ipynb": b"", ".venv/x.ipynb": NOTEBOOK})
    (notebook,) = contents_of({"work.ZIP": zipped({"old/in.zip": inner})}).notebooks
    assert (notebook.path, notebook.content) == ("work.ZIP/old/in.zip/w.ipynb", NOTEBOOK)


UNSAFE = {
    "outside its folder": [
        zipped({name: NOTEBOOK, "w.ipynb": NOTEBOOK})
        for name in ("../w.ipynb", "a/../../w.ipynb", "/w.ipynb", "..\\w.ipynb", "C:\\w.ipynb")
    ],
    "is a link": [zipped({link("w.ipynb"): "../week3.ipynb"})],
    "unpacks to more than": [declaring(3 * 10**9, zipped({"w.ipynb": NOTEBOOK}))],
    "is damaged, or is not a zip": [b"", zipped({"w.ipynb": NOTEBOOK})[:-30]],
}


@pytest.mark.parametrize("reason", UNSAFE)
def test_an_unsafe_zip_is_refused_and_a_students_stops_nobody_else(folder, reason):
    for archive in UNSAFE[reason]:
        contents = contents_of({"mine.zip": archive})
        assert not contents.notebooks and reason in contents.refusals[0]
        Path("all.zip").write_bytes(archive)
        with pytest.raises(BadInput, match=f"all.zip is refused: .*{reason}"):
            found_in("all.zip")
        assert os.listdir() == ["all.zip"]


def test_a_zip_cannot_get_past_the_limit_by_lying_nesting_or_splitting(folder):
    lying = declaring(10, zipped({"w.ipynb": bytes(10**6)}))
    assert contents_of({"a.zip": lying}).refusals == ["a.zip/w.ipynb is damaged."]
    nested = zipped({"w.ipynb": NOTEBOOK})
    for _ in range(3):
        nested = zipped({"z.zip": nested})
    assert "inside 3 other zips" in contents_of({"a.zip": nested}).refusals[0]
    half = declaring(150 * 10**6, zipped({"w.ipynb": NOTEBOOK}))
    assert contents_of({"a.zip": half, "b.zip": half}).refusals == [
        "b.zip/w.ipynb takes the submission past 200 MB."
    ]


def test_endless_notebooks_and_folders_are_cut_short(folder):
    contents = contents_of({"a.zip": zipped({f"{i}.ipynb": NOTEBOOK for i in range(501)})})
    assert contents.refusals == ["a.zip/500.ipynb comes after 500 other notebooks."]
    Path("in", *"d" * 101).mkdir(parents=True)
    assert "inside 100 folders" in found_in("in")["d"][1].refusals[0]


def test_a_link_in_a_folder_is_not_followed(folder):
    for name in ("solutions", "in/bo"):
        Path(name).mkdir(parents=True)
    Path("solutions/week3.ipynb").write_bytes(NOTEBOOK)
    Path("in/ada").symlink_to(folder / "solutions")
    Path("in/bo/week3.ipynb").symlink_to(folder / "solutions/week3.ipynb")
    os.mkfifo("in/cy.ipynb")
    found = found_in("in")
    assert list(found) == ["ada", "bo", "cy"]
    assert all(not c.notebooks and "is a link" in c.refusals[0] for _, c in found.values())


def test_the_download_left_in_its_folder_is_not_marked_as_a_student(folder):
    files = {"ada_1_8_w.ipynb": NOTEBOOK, "bo_2_9_w.ipynb": NOTEBOOK}
    for name, content in (files | {"submissions.zip": zipped(files)}).items():
        Path(name).write_bytes(content)
    contents = found_in(".")["submissions"][1]
    assert not contents.notebooks and "whole class" in contents.refusals[0]
