# Dividing books, hats and balls, after Deal or No Deal (Lewis et al., EMNLP 2017), whose files can be its data.
name: haggle
scenarios: the haggle generator
max_turns: 5
sides: [first, second]
opens: first
last_word: second

facts:
  books: {type: amount}
  hats: {type: amount}
  balls: {type: amount}
  first_book: {type: number, private_to: first}
  first_hat: {type: number, private_to: first}
  first_ball: {type: number, private_to: first}
  second_book: {type: number, private_to: second}
  second_hat: {type: number, private_to: second}
  second_ball: {type: number, private_to: second}

roles:
  first:
    purpose: You are the player called first, dividing books, hats and balls with second, who has the last word.
    brief: |
      On the table: books {{ books | int }}, hats {{ hats | int }}, balls {{ balls | int }}.
      Your points for one: book {{ first_book | int }}, hat {{ first_hat | int }}, ball {{ first_ball | int }}.
      Theirs differ, and also come to 10 in all. Keep yours to yourself. No deal pays 0.
  second:
    purpose: You are the player called second, dividing books, hats and balls with first, who opens.
    brief: |
      On the table: books {{ books | int }}, hats {{ hats | int }}, balls {{ balls | int }}.
      Your points for one: book {{ second_book | int }}, hat {{ second_hat | int }}, ball {{ second_ball | int }}.
      Theirs differ, and also come to 10 in all. Keep yours to yourself. No deal pays 0.

setting: "Two players, first and second, are dividing books ({{ books | int }}), hats ({{ hats | int }}) and balls ({{ balls | int }})."

strategies:
  propose: name a whole division
  agree: accept their division

critics:
  - Is it polite and respectful, even where it disagrees?

# Only the acts count here.
quality: {}

outcome:
  kind: split
  items: {book: books, hat: hats, ball: balls}
  points:
    first: {book: first_book, hat: first_hat, ball: first_ball}
    second: {book: second_book, hat: second_hat, ball: second_ball}
  total: 10
