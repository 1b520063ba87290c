"""Zips and gradebooks, in the forms that Moodle and Canvas give them."""

import io
import zipfile

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Week 2 (811),Week 3 (812),Week 30 (813),Current Score
,,,,,,Manual Posting,,
    Points Possible,,,,,5.00,13.00,20.00,(read only)
"Lovelace, Ada",31,0042,ada@uni.example,A,4.00,,,80.00
"García Núñez, José",32,0043,jose@uni.example,A,5.00,,,100.00
"Li, Wei",33,0044,wli1@uni.example,A,,,,
"Li, Wei",34,0045,wli2@uni.example,B,3.50,,,70.00
"Noether, Emmy",35,0046,emmy@uni.example,B,5.00,,,100.00
"""
WORKSHEET = """\
\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum grade","Grade can be changed",\
"Last modified (submission)","Last modified (grade)","Feedback comments"
"Participant 31","Ada Lovelace",ada@uni.example,"Submitted for grading",,100.00,Yes,\
"Monday, 5 October 2026, 9:14 AM",-,"Two
lines"
"Participant 32","José García Núñez",jose@uni.example,"Submitted for grading - 2 hours late",,\
100.00,Yes,"Monday, 5 October 2026, 2:00 PM",-,
"Participant 33","Wei Li",wli1@uni.example,"Submitted for grading",,100.00,Yes,-,-,
"Participant 34","Wei Li",wli2@uni.example,"Submitted for grading",,100.00,Yes,-,-,
"Participant 35","Emmy Noether",emmy@uni.example,"No submission",,100.00,Yes,-,-,
"""
EXPORT = """\
"First name","Last name","ID number",Institution,Department,"Email address",\
"Assignment: Week 2 (Real)","Assignment: Week 3 (Real)","Assignment: Week 3 (Percentage)",\
"Course total (Real)","Last downloaded from this course"
Ada,Lovelace,0042,,,ada@uni.example,5.00,-,-,5.00,1791200000
José,"García Núñez",31,,,jose@uni.example,5.00,-,-,5.00,1791200000
Wei,Li,0044,,,wli1@uni.example,5.00,-,-,5.00,1791200000
Wei,Li,0045,,,wli2@uni.example,5.00,-,-,5.00,1791200000
Emmy,Noether,0046,,,emmy@uni.example,5.00,-,-,5.00,1791200000
"""


def zipped(files):
    """By name or by `ZipInfo`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = 0o120777 << 16
    return info
