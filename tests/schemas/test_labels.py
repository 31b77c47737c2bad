import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import UserError
from schemas.labels import Label, read_labels, write_labels

HEADER = "start_s,end_s,action,facing_deg\n"
EXPECTED = [Label(2.5, 65.25, "sit down", 90), Label(3600, 3725.5, "café")]


def read(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2.5,65.25,sit down,90\n3600,3725.5,café,\n",
        HEADER + "0:02.5,1:05.25,SIT  Down ,90°\n1:00:00,01:02:05.5,Café",
        HEADER + '60:00,"3,725.5",cafe\u0301,n/a\n2.5 s,65.25s,sit down,90\n2.5,65.25,Sit down,90\n',
        "\ufeffsep=;\r\nStart (s);End (s);Action;Facing\r\n2,5;65,25;sit down;90\r\n;;;\r\n3600;3.725,5;café;\r\n",
        "Hall, Monday\n\nnotes\taction\tend\tstart\tfacing_deg\nx\tsit down\t65,25\t2,5\t90\n\tcafé\t3725,5\t3600\n",
        HEADER + "# first take\n2.5, 65.25, sit down, 90\r\r" + HEADER + "3600,3725.5,café,,\n",
    ],
)
def test_files_as_users_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("1,2,wave\n", "no header"),
        ("start,start_s,end,action\n", "two columns give start_s"),
        (HEADER + "1,2,wave\n5,4,wave\n", "line 3: end_s .4. must be later"),
        (HEADER + "#VALUE!,2,wave\n", "start_s is '#VALUE!'"),
        (HEADER + "-1,2,wave\n", "start_s is '-1'"),
        (HEADER + "1,inf,wave\n", "end_s is 'inf'"),
        (HEADER + "1,1:75,wave\n", "end_s is '1:75'"),
        (HEADER + '1,"1,300",wave\n', "could be 1.3000 or 1300"),
        ("start;end;action\n1,5;2,5;wave\n1.250;1.300;wave\n", "could be 1.2500 or 1250"),
        (HEADER + "1,5,2,5,wave\n", "more cells than the header"),
        (HEADER + "1,2,\n", "action is missing"),
        (HEADER + "1,2,=SUM(A1)\n", "cannot name an action"),
        (HEADER + "1,2,wave,north\n", "facing_deg is 'north'"),
        (HEADER + '1,2,"wave\n3,4,jump\n', "quote"),
        (HEADER.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 10**8),
            st.integers(1, 10**6),
            st.sampled_from(["wave", 'say "hi", loudly', "坐下", "a;b"]),
            st.none() | st.floats(0, 360),
        ),
        unique_by=lambda row: row[0],
    )
)
def test_what_is_written_reads_back(tmp_path_factory, rows):
    labels = [Label(start / 1000, (start + length) / 1000, *rest) for start, length, *rest in sorted(rows)]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_labels(path, labels)
    assert read_labels(path) == labels
