"""`read_table` reads the usual variants of a file alike, and rejects an ambiguous one with its cause."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayeswork as bw
from bayeswork import read_table

CLEAN = "town,rain,flood\nOslo,1.5,yes\nBern,20.25,no\nLima,,no\n"
EXPECTED = pd.DataFrame({"town": ["Oslo", "Bern", "Lima"], "rain": [1.5, 20.25, np.nan], "flood": ["yes", "no", "no"]})
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "stray spaces": CLEAN.replace(",", " , ").replace("Oslo", ' "Oslo"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Floods\nSource: a survey, 2024\n\n" + CLEAN,
    "title of two lines in one cell": '"Floods\nby town"\n' + CLEAN,
    "padded title": "Floods;;\n;;\n" + SEMICOLONS,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on the rows alone": CLEAN.replace("s\n", "s,\n").replace("no\n", "no,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "pandas' index": EXPECTED.to_csv(),
    "repeated header": CLEAN.replace("Lima", "town,rain,flood\nLima"),
    "NA among numbers": CLEAN.replace(",,", ",NA,"),
    "a star among numbers": CLEAN.replace(",,", ",*,"),
    "a spreadsheet's error among numbers": CLEAN.replace(",,", ",#DIV/0!,"),
    "a long dash among numbers": SEMICOLONS.replace(";;", ";—;"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("20.25", '"20,25"'),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_clean_table(read, form):
    pd.testing.assert_frame_equal(read(SAVED[form]), EXPECTED)


def test_excel_with_a_title_and_a_chosen_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Cases")
    for row in [["Floods"], [], ["town", "rain", "flood"], ["Oslo ", 1.5, "yes"], [], ["Bern", 20.25, "no"]]:
        sheet.append(row)
    sheet.append(["Lima", None, "no"])
    book.save(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx", sheet="cases"), EXPECTED)
    with pytest.raises(bw.FormatError, match=r"cover or notes.* Cases, with the sheet option"):
        read_table(tmp_path / "t.xlsx")
    with pytest.raises(bw.UnknownNameError, match="Sheet, Cases"):
        read_table(tmp_path / "t.xlsx", sheet="Data")


def test_none_is_a_state_and_a_lone_na_is_what_the_user_says(read):
    text = "pain\nNone\nNone\nNA\nmild\n"
    assert read(text, text=["pain"])["pain"].tolist() == ["None", "None", "NA", "mild"]
    assert read(text, blank=["NA"])["pain"].isna().tolist() == [False, False, True, False]


def test_codes_stay_text_and_whole_numbers_are_integers(read):
    table = read("id,card,2024,n\n007,12345678901234567,01,3.0\n8,12345678901234568,2,\n")
    assert table.iloc[0].tolist() == ["007", "12345678901234567", "01", 3]
    assert table["n"].dtype == "Int64"


@pytest.mark.parametrize(
    ("text", "options", "numbers"),
    [
        ('x,y\n"1,234.5",a\n2,b\n', {}, [1234.5, 2]),
        ("x;y\n1.234,5;a\n2;b\n", {}, [1234.5, 2]),
        ("x;y\n1.234;0,5\n2;1\n", {}, [1234, 2]),
        ("x;y\n1,234;0,5\n2;1\n", {}, [1.234, 2]),
        ("x,y\n1.234,a\n2,b\n", {}, [1.234, 2]),
        ("x;y\n1.234;a\n2;b\n", {"decimal": ","}, [1234, 2]),
        ('x,y\n"3,750",0.5\n950,1\n', {}, [3750, 950]),
        ("x\ty\n1.234\t0.5\n950\t1\n", {}, [1.234, 950]),
        ("x\n" + "1.5\n1.50\n" * 3, {"decimal": "."}, [1.5] * 6),
        ("x\n1.5\n2.25\n1.50\n", {}, [1.5, 2.25, 1.5]),
        ("x,y\n-1e-3,a\n+.5,b\n", {}, [-0.001, 0.5]),
    ],
)
def test_decimal_marks_and_thousands(read, text, options, numbers):
    assert read(text, **options)["x"].tolist() == numbers


def test_a_late_word_keeps_a_column_as_text(read):
    table = read("x,y\n" + "".join(f"{n}.5,a\n" for n in range(300)) + "oops,b\n")
    with pytest.raises(bw.BayesworkError, match="Column x holds numbers but also 'oops'"):
        bw.learn(table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n2;b\n1.234;a\n", "line 3: 1.234 in column x .* decimal option"),
        ('x,y\n"1,234",a\n2,b\n', "line 2: 1,234 in column x .* decimal option"),
        ("town,n\nZürich,1\n".encode("cp1252"), "encoding option"),
        (CLEAN.encode("utf-16-le"), "encoding option"),
        (CLEAN + "Rome,3\n", "line 5: this row has 2 cells"),
        (CLEAN + "Rome,3,5,no\n", "line 5: this row has 4 cells"),
        (CLEAN + "Rome,3,no\n" * 300 + "Rome,3,5,no\n", "line 305: this row has 4 cells"),
        (CLEAN + '"Rome,3,no\n', "line 5: this row has 1 cell|quotation mark"),
        (CLEAN + "Total,21.75,\n", "line 5: this row sums up"),
        (CLEAN + "Source: a survey,,\n", "line 5: this row looks like a note"),
        ("town,n\n" + "Oslo,2\n" * 9 + ",18\n", "line 11: this row sums up"),
        ('ratio,picks\n1.234,"1,2"\n2.125,"2,3"\n', "line 2: 1.234 in column ratio"),
        ('label,text\nham,"Smile\nspam,win\nham,he said hi"\n', "line 2: a quotation mark opens here"),
        ('a,b\n"x,1",p\n"Smile,q\nz,"r" s\n', "line 3: a quotation mark opens here"),
        ('town,b\nOslo,x\n",y\n",z\nBern,w\n', 'line 3: " in column town .* ditto'),
        ('town;b\nOslo;x\nBern;"\n";z\nLima;"\n', "line 4: .* ditto.*\n.*line 3: .* ditto"),
        ('town,b\n"Oslo, Norway",x\n",y\n",z\n', "line 3: a quotation mark opens here"),
        ("town,n\nOslo,5\n〃,7\n", "line 3: .* ditto"),
        ("zone,n\nEurope,1\nNA,5\nAsia,2\n", "line 3: NA in column zone .* blank option"),
        ("pain,n\nmild,\nNA,5\nbad,2\n", "line 3: NA in column pain .* blank option"),
        ('"x"\n"1" "a"\n"2" "b"\n"3" "c"\n', "line 1: this header lacks a name"),
        ('"x"\n"r1","a"\n"r2","b"\n"r3","c"\n', "line 1: this header lacks a name"),
        ("0,1,2,a\n3,1,5,b\n2,2,7,c\n", "line 1: this row looks like data"),
        ("a,1,2\nb,3,1\nc,2,5\n", "line 1: this row looks like data"),
        ("k,n,rate,size\nx,10,.5,3\ny,20,.7,4\nz,33,.9,8\nTotal,63,.76,6.1\n", "line 5: this row sums up"),
        ("a,b\nyes,N/A\nN/A,no\n", "column a .*\n.*column b"),
        ("claim,p\nnull,0.2\nother,null\nother,0.7\n", "line 2: null in column claim .* text or categorical"),
        ("code\n1.1\n1.1\n1.1\n1.10\n1.10\n", r"\(1.1, 1.10\)"),
        ("code\n" + "2.2\n2.3\n" * 3 + "2.20\n", r"\(2.2, 2.20\)"),
        ("code\n" + "".join(f"4.{n}\n" for n in range(1, 12)), r"\(4.1, 4.10\)"),
        ("lat;kg\n48.137;0,5\n52.521;1\n", "line 2: 48.137 in column lat"),
        ("price;version\n1.250;3.1\n2.500;3.2\n", "line 2: 1.250 in column price"),
        ("0,1\n0,0\n1,1\n1,0\n", "line 1: .* names option"),
        ("0,1,2,3\n4,5,6,7\n8,9,10,11\n", "line 1: .* names option"),
        ("Ann,1990\nBo,1985\n", "line 1: .* names option"),
        ("Survey, wave 2\nsmoker,ill\nyes,no\nno,yes\n", "line 2: .* second header"),
        ("Survey;2nd wave\n\nsmoker;ill\nyes;no\nno;yes\nyes;no\n", "line 3: .* second header"),
        ("My survey\nanswer\nyes\nno\nyes\n", "line 2: .* second header"),
        ("age\tincome\ty\n1\t21\t4438\ta\n2\t35\t1200\tb\n", "line 1: this header lacks a name"),
        ("Survey, wave 2\nsmoker,ill\n" + "yes,yes\nno,no\n" * 5, "line 2: this row looks like a second header"),
        ("mass,height\nkg,cm\n" + "".join(f"{n},{n}\n" for n in range(9)), "line 2: .* second header"),
        ("a,b,a\n1,2,3\n", "2 columns are named a"),
        ("a,,c\n1,2,3\n", "column 2 has cells but no name"),
        ("sunny,hot,no\nsunny,mild,no\nrain,hot,yes\n", "needs a header"),
        ("1.5,2.5,a\n3.5,4.5,b\n", "needs a header"),
        ("Smoker\nSmoker\nNon-smoker\n", "needs a header"),
        ("mpg,cyl\ncar0,20,4\ncar1,22,6\n", "line 1: this header lacks a name"),
        ("age,weight,\n31,70,a\n45,82,b\n", "line 1: this header lacks a name"),
        ("1,2,3\n4,5,6\n7,8,9\n", "line 1: .* names option"),
        ("Ann,Oslo,25\nBo,Bern,31\n", "line 1: .* names option"),
        ("Survey results\nsmoker\n" + "yes\nno\n" * 5, "line 2: .* second header"),
        ("Weights\n\nkg\n61\n70\n", "line 3: .* second header"),
        ("town,a,b,All\nOslo,1,2,3\nBern,3,4,7\nAll,4,6,10\n", "line 4: this row sums up"),
        ("town,a,b\nOslo,10,5\nBern,20,7\nGesamt,30,12\n", "line 4: this row sums up"),
        ("t,a,b\nx,1.5,5.2\ny,2.1,8.3\nz,3.1,9.0\nMedia,2.2,7.5\n", "line 5: this row sums up"),
        ("Survey\nsmoker\nyes\nno\nyes\nno\n", "line 2: .* second header"),
        ("town,share\nOslo,33\nBern,33\nLima,33\nИтого,100\n", "line 5: this row sums up"),
        ("town;a;b\nOslo;1;2\nBern;2;2\nLima;2;3\nMoyenne;1,67;2,33\n", "line 5: this row sums up"),
        ('n,town,cost\n4,Oslo,$900\n7,Bern,$350\n11,Summa,"$1,250"\n', "line 4: this row sums up"),
        (
            "town,n,rate\n" + "Oslo,10,0.5\nBern,20,0.1\n" * 2 + "合计,60,0.23\n平均,15,0.3\n",
            "line 6: this row sums up",
        ),
        ("a,b,c,d,e\n,,-,-,\nx,y,1,2,z\nx,w,3,4,z\n", "line 2: .* of units"),
        ("a,b,c\n-,kg,cm\nx,1,2\ny,3,4\n", "line 2: .* of units"),
        ("item\tprice\na\t1.200\nb\t950\nc\t12.500\n", "line 2: 1.200 in column price .* decimal option"),
        ("price\n1.200\n950\n12.500\n", "line 2: 1.200 in column price"),
        ("lat;kg\n48.13;1,250\n", "line 2: 1,250 in column kg .* decimal option"),
        ("a;b\n1.234;2,500\n", "column a .*\n.*column b"),
        ("code\n" + "250.1\n250.10\n250\n250.0\n" * 5, r"\(250, 250.0, 250.1, 250.10\).* text or categorical option"),
        ("country,age\nUS,NA\nNA,31\nDE,45\n", "line 3: NA in column country .* blank option"),
        ("colour,size,y\nr1,red,big,p\nr2,blue,small,q\nr3,green,big,q\n", "line 1: this header lacks a name"),
        ("age,weight,\nyoung,light,a\nold,heavy,b\n", "line 1: this header lacks a name"),
        ('"mpg" "cyl"\n"Mazda RX4" 21 6\n"Valiant" 18.1 6\n', "line 1: this header lacks a name"),
        ("1,2,3,a\n4,5,6,b\n7,8,10,a\n", "line 1: .* names option"),
        ("My survey\nanswer\nyes\nno\nyes\nno\n", "line 2: .* second header"),
        ("Weights\nkg\n61\n70\n", "line 2: .* second header"),
        ("a,b,c,d,e\n,,-,-,\nx,y,u,v,z\nx,w,u,t,z\n", "line 2: .* of units"),
        ("town,a,b\n" + "Oslo,1,2\nBern,3,4\n" * 4 + "Gesamt,16,24\n", "line 10: this row sums up"),
        ("price\tkg\n1.200\t0.5\n950\t1\n", "line 2: 1.200 in column price"),
        ("price;kg\n1,200;0,5\n950;1\n", "line 2: 1,200 in column price"),
        ("a,b\n", "no rows"),
        ("\n\n", "no data"),
    ],
)
def test_an_ambiguous_file_is_rejected_with_the_cause(read, content, message):
    with pytest.raises(bw.FormatError, match=message):
        read(content)


@pytest.mark.parametrize("separator", ["\t", "|", ";"])
def test_a_file_that_quotes_nothing_keeps_every_row_as_typed(read, separator):
    texts = ["ok", '"Smile', "win, now", '"Hi" she said', 'he said hi"', '"all of it"', "bye"]
    text = "".join(f"{label}{separator}{text}\n" for label, text in [("label", "text"), *(("ham", t) for t in texts)])
    assert read(text)["text"].tolist() == read(text, header=1)["text"].tolist() == texts


def test_cells_of_several_lines_survive_any_quoting_writer(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"n{n}" for n in range(60)]})
    table["text"] = ["x" + "".join(rng.choice(list('ab ,"\n'), 6)) + "y" for _ in table.index]
    for separator in ",;\t":
        pd.testing.assert_frame_equal(read(table.to_csv(sep=separator, index=False)), table)


@pytest.mark.parametrize("separator", ["\t", "|", ";"])
def test_commas_in_both_names_and_numbers_are_no_separator(read, separator):
    text = "weight, kg;height, cm\n61,5;170,2\n70,1;181,5\n82,4;175,5\n".replace(";", separator)
    assert read(text).to_dict("list") == {"weight, kg": [61.5, 70.1, 82.4], "height, cm": [170.2, 181.5, 175.5]}
    assert list(read(f"id,tags\n1,a{separator}b\n2,c{separator}d\n")) == ["id", "tags"]


@pytest.mark.parametrize("mark", ["|", ";"])
def test_another_separator_inside_one_column_and_its_name_is_text(read, mark):
    table = read("id,tags;x,n\n1,a;b,5\n2,c;d,3\n3,a;d,4\n".replace(";", mark))
    assert list(table) == ["id", f"tags{mark}x", "n"]


def test_numbers_in_even_steps_are_a_total_only_if_so_labelled(read):
    assert len(read("k,x,y\na,1,0.1\nb,2,0.2\nc,3,0.3\n")) == 3
    with pytest.raises(bw.FormatError, match="line 4: this row sums up"):
        read("k,x\na,1\nb,2\nGesamt,3\n")


@pytest.mark.parametrize("rows", ["a,2\nb,3\nGesamt,5\n", "a,12\nb,9\nc,14\nYhteensa,35\n"])
def test_a_claims_file_counts_no_total_as_a_case(tmp_path, rows):
    (tmp_path / "cases.csv").write_text(f"x,n\n{rows}")
    claim = "id = 'one'\nask = 'count(x=a)'\nprinted = '1'"
    (tmp_path / "claims.toml").write_text(f"format = 2\ndata = 'cases.csv'\n[[claims]]\n{claim}")
    with pytest.raises(bw.BayesworkError, match="this row sums up"):
        bw.check(tmp_path / "claims.toml")


def test_words_and_symbols_that_only_resemble_a_missing_value_are_kept(read):
    table = read("claim,stars\nnull,0\nother,*\nother,**\n")
    assert table.to_dict("list") == {"claim": ["null", "other", "other"], "stars": ["0", "*", "**"]}


def test_named_cases_are_seldom_taken_for_totals(read):
    rng = np.random.default_rng(0)
    for top in (2, 6, 11, 100) * 5:
        table = pd.DataFrame(rng.integers(0, top, (12, 2)), [f"p{n}" for n in range(12)], ["a", "b"])
        assert len(read(table.to_csv(index_label="name"))) == 12
        for summary in (table.sum(), table.mean().round(2)):
            with pytest.raises(bw.FormatError, match="line 14: this row sums up"):
                read(pd.concat([table, summary.to_frame("Razem").T]).to_csv(index_label="name"))


def test_a_file_past_the_limits_is_refused_unread(read, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    with pytest.raises(bw.TooLargeError, match="over 2 GB"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(bw.TooLargeError, match="mostly empty"):
        read("a,b" + "," * 20_000 + "\n" + "x,y\n" * 5000)


def test_another_encoding_is_an_option(read):
    assert read("城市,n\n北京,1\n".encode("gbk"), encoding="gbk")["城市"].tolist() == ["北京"]
    with pytest.raises(bw.FormatError, match="not an encoding"):
        read(CLEAN, encoding="utf-9")


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "not a readable Excel"), ("t.xls", "save it as .xlsx")])
def test_other_spreadsheets(read, name, message):
    with pytest.raises(bw.FormatError, match=message):
        read(CLEAN, name)


@pytest.mark.parametrize("decimal", [None, ","])
def test_excel_numbers_are_never_read_as_thousands(tmp_path, decimal):
    pd.DataFrame({"x": [1.234, 2.234], "y": [0.1, 0.2], "z": ["1,5", "2,5"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx", decimal=decimal).iloc[0].tolist() == [1.234, 0.1, 1.5]


def test_excel_text_that_may_have_thousands_is_named(tmp_path):
    pd.DataFrame({"x": ["3.750", "4.625"], "y": [0.1, 0.2]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(bw.FormatError, match=r"3\.750 in column x .* decimal option"):
        read_table(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", decimal=",").to_dict("list") == {"x": [3750, 4625], "y": [0.1, 0.2]}


def test_rows_that_only_resemble_a_summary_or_an_open_quote_are_kept(read):
    assert len(read("text,rare,usual\n" + "a,1,1\nb,1,2\n" * 2 + "c,4,1\n")) == 5
    assert len(read("rating,b,c\ngood,1,x\npoor,5,y\naverage,3,\n")) == 3
    assert len(read("x,ill,y\n5,no,1\n6,yes,2\n,no,3\n")) == 3
    assert len(read("who,n\nsome,1\nnone,1\nall,3\n")) == 3
    assert len(read("who,a,b,c\nAnn,1,0,2\nBo,1,0,2\nCy,1,0,2\n")) == 3
    assert len(read("who,a,b\nAnn,1,0\nBo,0,1\nCy,0,1\nDi,0,1\n")) == 4
    assert read(
        'name,address\nAnn,"1 High St,\nLeeds, West,\nYorkshire, UK,\nor, failing that, London,\nUK"\nBo,none\n'
    )["name"].tolist() == ["Ann", "Bo"]


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("rain,wet\n" + "rain,wet\n" * 3 + "no rain,dry\n" * 7, 10),
        ("id,1.1,1.2,1.3\na,yes,no,no\n", 1),
        ("colour,size\npurple,huge\n" + "red,small\nblue,big\n" * 10, 21),
        ('id;note\n1;"line one\nfoo; bar"\n2;c\n', 2),
        ("name,late\nAnn,yes\nBo,no\nNote: absent,\n", 3),
    ],
)
def test_giving_the_header_row_skips_the_layout_checks(read, text, n_rows):
    with pytest.raises(bw.FormatError, match="header option"):
        read(text)
    assert len(read(text, header=1)) == n_rows


def test_a_title_as_wide_as_the_table_is_not_taken_for_its_header(read):
    text = "Survey of rain, wind, and sun\nname,b,c\n" + "".join(f"n{n},y,1\n" for n in range(30))
    with pytest.raises(bw.FormatError, match=r"line 2: .* second header"):
        read(text)
    assert list(read(text, header=2)) == ["name", "b", "c"]


@pytest.mark.parametrize(
    "text", ["0,1\na,0\nb,1\na,0\n", "0,1,2,3\n" + "0,1,1,0\n" * 3, "name,late\nAnn,yes\nBo,no\nJuan de la Cruz,\n"]
)
def test_numbered_columns_and_a_last_case_with_missing_values_pass_the_layout_checks(read, text):
    assert len(read(text)) == 3


@pytest.mark.parametrize("header", ["town,2022,2023,2024", "name,1,2,3", "sample,400,410,420", ",0,1,2", "id,0,1,n"])
def test_years_and_numbered_columns_are_names(read, header):
    assert len(read(f"{header}\na,4,5,6\nb,7,8,9\n")) == 2


def test_names_read_a_file_with_no_header_or_replace_one(read):
    expected = {"a": [1, 4, 7], "b": [None, 5, 8]}
    assert read("1,\n4,5\n7,8\n", names=["a", "b"]).to_dict("list") == expected
    assert read("x,y\n1,\n4,5\n7,8\n", names=["a", "b"], header=1).to_dict("list") == expected
    assert read("a,b\n1,\n4,5\n7,8\n", names=["a", "b"]).to_dict("list") == expected
    with pytest.raises(bw.FormatError, match="2 columns, but 3 names"):
        read("1,2\n4,5\n", names=["a", "b", "c"])


@pytest.mark.parametrize(
    "text",
    [
        "smoker,age,y\nyes,31,well\nNA,NA,ill\nno,45,NA\n",
        "smoker,age,y\nyes,31,well\n?,?,ill\nno,45,?\n",
        "smoker,age,y\nyes,31,well\nNA,,ill\nno,45,NA\n",
    ],
)
def test_a_files_na_marker_is_missing_in_every_column(read, text):
    assert read(text).isna().to_numpy().tolist() == [[False] * 3, [True, True, False], [False, False, True]]


@pytest.mark.parametrize("marker", ["NA", "NaN", "#N/A", "NULL"])
@pytest.mark.parametrize(
    "values", [["mild", "bad"], ["Yes", "No"], ["M", "F"], ["2020-01-01", "2020-02-01"], ["High", "Low"] * 10]
)
def test_a_programs_marker_is_missing_where_one_column_shows_it(read, marker, values):
    column = read("x,n\n" + "".join(f"{cell},1\n" for cell in [*values, marker, *values]))["x"]
    assert np.flatnonzero(column.isna()).tolist() == [len(values)]


def test_null_is_missing_among_codes_in_a_databases_export(read):
    assert read("country,n\nUS,NULL\nNULL,2\nDE,7\n")["country"].isna().tolist() == [False, True, False]


def test_rounded_numbers_with_both_signs_of_zero_are_no_codes(read):
    assert read("z\n" + "-0.0\n0.0\n0.4\n" * 4)["z"].tolist() == [0, 0, 0.4] * 4


def test_a_numbered_last_row_is_a_case(read):
    assert read("id,name\n1,Ann\n2,Bob\n3,Cy\n")["name"].tolist() == ["Ann", "Bob", "Cy"]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("x,y\nyes,u\nNA,u\nno,v\n", "NA"),
        ("x,y\nYes,?\n?,u\nNo,v\n", "?"),
        ("x,y\n1,u\n*,u\n2,v\n", "*"),
        ("x,y\na,2\nb,3\nc,5\n", "c"),
        ("x,y\na,1.1\nb,1.10\nc,1.1\na,1.1\nb,1.10\n", "c"),
        ("x;y;z\na;1,5;48.137\nb;2,5;11.575\nc;3,5;12.001\n", "c"),
        ("x,2019,2020\na,2011,2012\nb,2001,2002\nc,2003,2004\n", "c"),
    ],
)
def test_a_claims_file_reads_suspect_cells_as_typed(tmp_path, text, state):
    (tmp_path / "cases.csv").write_text(text)
    claim = f"id = 'one'\nask = 'count(x=\"{state}\")'\nprinted = '1'"
    (tmp_path / "claims.toml").write_text(f"format = 2\ndata = 'cases.csv'\n[[claims]]\n{claim}")
    assert bw.check(tmp_path / "claims.toml").ok


def test_a_bare_na_is_missing_where_every_word_is_quoted(read):
    both = read('"country","n"\n"NA",NA\nNA,2\n"DE",7\n"US",1\n')
    assert both["country"].fillna("").tolist() == ["NA", "", "DE", "US"]
    assert both["n"].isna().tolist() == [True, False, False, False]
    assert read('"country","n"\n"US",1\nNA,2\n"DE",7\n')["country"].isna().tolist() == [False, True, False]
    assert read('"country","n"\n"US",1\n"NA",2\n"DE",7\n')["country"].tolist() == ["US", "NA", "DE"]
    assert read('"country","n"\nUS,1\nNA,2\nDE,7\n')["country"].tolist() == ["US", "NA", "DE"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"a" "b" "c"\n"x" 1 2\n"y" 3 4\n', None),
        ("x  1 2\ny  3 4\n", "a,b,c"),
        ("|A remark\nx, 1, 2\ny, 3, 4\n", "a,b,c"),
        ("c,b,a\n2,1,x\n4,3,y\n", "a,b,c"),
    ],
)
def test_files_of_r_and_uci_and_a_header_in_spite_of_names(read, text, names):
    assert read(text, names=names).to_dict("list") == {"a": ["x", "y"], "b": [1, 3], "c": [2, 4]}


def test_text_columns_stay_as_typed(read):
    table = read("country,code,age\nUS,250.10,NA\nNA,250.1,31\nDE,-,45\n", text=["country", "code"])
    assert table[["country", "code"]].to_dict("list") == {
        "country": ["US", "NA", "DE"],
        "code": ["250.10", "250.1", "-"],
    }


def test_a_state_that_the_reader_took_for_a_missing_value_is_named(read):
    net = bw.Network([bw.Node("protein", ["-", 1, 2, "trace"], [0.4, 0.3, 0.2, 0.1])])
    with pytest.raises(bw.BayesworkError, match=r"took '-' .* text=\['protein'\]"):
        net.log_likelihood(read("protein\n-\n1\n"))
    for cases in (read("protein\n-\n1\n", text=True), read("protein\n-\n1\ntrace\n")):
        assert np.exp(net.log_likelihood(cases))[:2].tolist() == pytest.approx([0.4, 0.3])


def test_a_number_that_several_states_spell_is_named(read):
    net = bw.Network([bw.Node("code", ["1.1", "1.10", "1.2"], [0.5, 0.3, 0.2])])
    with pytest.raises(bw.BayesworkError, match=r"any of 1.1, 1.10: .* text=\['code'\]"):
        net.log_likelihood(read("code\n1.10\n1.2\n"))
    assert np.exp(net.log_likelihood(read("code\n1.10\n1.2\n", text=True))).tolist() == pytest.approx([0.3, 0.2])


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [["Floods"], ["town", "rain", "flood"], ["Oslo", 1, "yes_x000D_"], [None, 2, "no"], ["Bern", 7, "yes"]]:
        book.active.append(row)
    return book


def test_excel_is_read_as_its_user_sees_it(book, tmp_path):
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:A4")
    book.active["XFD2000"] = " "
    book.create_sheet("Lookup", 0).sheet_state = "hidden"
    book.active = 1
    book.save(tmp_path / "t.xlsx")
    expected = {"town": ["Oslo", "Oslo", "Bern"], "rain": [1, 2, 7], "flood": ["yes", "no", "yes"]}
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == expected


def test_a_formula_with_no_saved_value_is_named(book, tmp_path):
    book.active["B4"] = "=B3+1"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(bw.FormatError, match="cell B4 has no saved value"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(("name", "write"), [("t.csv", "to_csv"), ("t.xlsx", "to_excel"), ("t.parquet", "to_parquet")])
def test_row_labels_that_are_dates_stay_the_index(tmp_path, name, write):
    dates = pd.to_datetime(["2024-03-09", "2024-03-02", "2024-03-01"])
    getattr(EXPECTED.set_axis(dates), write)(tmp_path / name)
    frame = read_table(tmp_path / name)
    assert pd.to_datetime(frame.index).tolist() == dates.tolist()
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), EXPECTED)


def test_parquet_keeps_its_types_and_a_named_index(read, tmp_path):
    EXPECTED.set_index("town").to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), EXPECTED)
    with pytest.raises(bw.FormatError, match="not a readable Parquet"):
        read(CLEAN, "u.parquet")
